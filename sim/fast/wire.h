// Named arrays on the standard streams. wire.py describes the format, and is the other end of the pipe.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace spm {

using Arrays = std::map<std::string, std::vector<double>>;

[[noreturn]] inline void fail(const std::string& message) {
    std::fprintf(stderr, "%s\n", message.c_str());
    std::exit(1);
}

// Adds the next message to `arrays`. It returns false at the end of the input.
inline bool read_message(Arrays& arrays) {
    char line[128], name[64];
    size_t length;
    if (std::ungetc(std::getc(stdin), stdin) == EOF) return false;
    while (std::fgets(line, sizeof line, stdin) && std::sscanf(line, "%63s %zu", name, &length) == 2) {
        if (std::string(name) == "end") return true;
        std::vector<double>& values = arrays[name];
        values.resize(length);
        if (std::fread(values.data(), sizeof(double), length, stdin) != length) break;
    }
    fail("the simulation's input was cut off");
}

inline void write_array(const char* name, const double* values, size_t length) {
    std::printf("%s %zu\n", name, length);
    std::fwrite(values, sizeof(double), length, stdout);
}

inline void end_message() { std::printf("end 0\n"); }

}  // namespace spm
