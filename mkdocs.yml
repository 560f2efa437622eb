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
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.snippets: { check_paths: true }
hooks:
  - scripts/mathml_hook.py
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
      - tutorials/decisions.md
      - tutorials/trained-network.md
      - python.md
  - Guide:
      - describing.md
      - theories.md
      - verdicts.md
      - trust.md
  - How to:
      - importing.md
      - spike-files.md
      - sweeps.md
      - fitting.md
      - confidence.md
      - classifiers.md
      - torch-layers.md
      - scoring.md
  - Methods:
      - methods/single-neurons.md
      - methods/in-time.md
      - methods/populations.md
      - methods/density.md
      - methods/simulation.md
      - methods/comparison.md
      - methods/doubts.md
      - methods/chosen-on-spikes.md
  - Accuracy, speed and limits:
      - accuracy/single-neurons.md
      - accuracy/validity.md
      - accuracy/populations.md
      - accuracy/decisions.md
      - accuracy/simulator.md
      - accuracy/speed.md
      - accuracy/limits.md
  - Example studies:
      - gallery.md
      - studies/working-memory.md
      - studies/what-shapes-confidence.md
      - studies/cognitive-tasks.md
      - studies/classifiers.md
      - studies/introspection.md
  - Reference:
      - model-file.md
      - commands.md
      - statistics.md
      - api.md
      - glossary.md
      - references.md
  - Development:
      - architecture.md
