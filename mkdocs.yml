site_name: mdlprior
theme:
  name: readthedocs
  highlightjs: false
strict: true
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - tables
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_signature_annotations: false
            merge_init_into_class: true
            members_order: source
            heading_level: 3
nav:
  - index.md
  - Guides:
      - regression.md
      - distortions.md
      - series.md
      - networks.md
      - densities.md
      - risk.md
      - from-r.md
  - Your workflow:
      - sklearn.md
      - saving.md
      - dask.md
      - extending.md
  - Reference:
      - format.md
      - format-density.md
      - data.md
      - limits.md
      - searches.md
      - method.md
      - api.md
  - Evidence:
      - benchmarks.md
      - theorems.md
      - criteria.md
  - architecture.md
