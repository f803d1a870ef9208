site_name: infogap
strict: true
use_directory_urls: false # so that the built site can be read from disk
hooks: [scripts/site_pages.py]
watch: [README.md, infogap]

nav:
  - Home: index.md
  - tutorial.md
  - glossary.md
  - Measure a model that you have:
      - error-bars.md
      - your-own-model.md
  - Train and sweep:
      - sweeps.md
      - your-own-data.md
      - training.md
      - your-own-encoder.md
      - loggers.md
      - clusters.md
  - Read the results:
      - report.md
      - plots.md
      - measures.md
      - output-folder.md
  - Research:
      - reproduction.md
      - predictors.md
      - bounds.md
  - Reference:
      - reference.md
      - reference-models.md
      - reference-bounds.md
  - For developers:
      - performance.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # they would be fetched from the network
  features: [navigation.sections, navigation.footer, toc.integrate, content.code.copy]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as GitHub does

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            heading_level: 3
            members_order: source
            show_labels: false
            docstring_section_style: list
            docstring_options: # like arguments share a line, and tests/test_reference.py checks them
              warn_unknown_params: false
              warn_missing_types: false
              returns_multiple_items: false
              returns_named_value: false
