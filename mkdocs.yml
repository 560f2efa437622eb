site_name: spikemoments
site_description: Does the moment theory of your spiking network hold?
site_dir: dist/docs
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css:
  - style.css
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: false
            separate_signature: true
            merge_init_into_class: true
            docstring_section_style: list
            inherited_members: true
            heading_level: 2
nav:
  - index.md
  - Tutorials:
      - tutorials/own-network.md
      - tutorials/from-nest-or-brian2.md
      - tutorials/trained-network.md
      - tutorials/decisions.md
  - Manual:
      - model-file.md
      - comparison.md
      - trust.md
      - confidence.md
      - simulation.md
      - spike-files.md
      - importing.md
      - sweeps.md
      - fitting.md
      - classifiers.md
      - torch-layers.md
      - scoring.md
      - python.md
  - Theory:
      - theories.md
      - population-theories.md
      - density.md
      - chosen-on-spikes.md
  - Findings:
      - accuracy.md
      - validity.md
      - benchmarks.md
      - working-memory.md
      - what-shapes-confidence.md
      - cognitive-tasks.md
      - introspection.md
  - Reference:
      - api.md
      - glossary.md
      - references.md
      - architecture.md
