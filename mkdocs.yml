site_name: spectral_ip
site_description: An operator-theoretic spectral toolkit for inverse problems
theme:
  name: readthedocs
  highlightjs: false
extra_css: [theme/style.css]
hooks: [docs/theme/formulas.py]
exclude_docs: |
  theme/formulas.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc: { permalink: true }
  # The star of an adjoint, as in A*A, is not emphasis.
  - pymdownx.betterem: { smart_enable: all }
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            show_source: false
            show_root_toc_entry: false
            filters: ["!^_"]
nav:
  - Tutorial: index.md
  - which-call.md
  - Inverse problems:
      - spaces.md
      - operators.md
      - integrals.md
      - filters.md
      - solving.md
      - default-rule.md
      - rules.md
      - bounds.md
      - edges.md
      - counts.md
      - convex.md
      - smoothness.md
      - uncertainty.md
      - unknown-settings.md
      - nonlinear.md
      - large-problems.md
      - gravity.md
      - meshes.md
  - Experiments:
      - test-problems.md
      - comparing.md
      - rule-table.md
      - plots.md
      - proofs.md
      - new-filter.md
  - Learning:
      - kernels.md
      - learning.md
      - learning-algorithms.md
      - learning-theory.md
      - large-learning.md
  - Measured data:
      - gallery/nmr.md
      - gallery/impedance.md
      - gallery/saxs.md
      - gallery/deer.md
      - gallery/velocity-map.md
      - gallery/tooth.md
  - Reference:
      - conventions.md
      - migrating.md
      - architecture.md
      - benchmarks.md
      - api.md
