site_name: ezdiffusion
theme: readthedocs
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
nav:
  - Tutorial: index.md
  - How to:
      - Read your files: how-to/files.md
      - Fit a model: how-to/fit.md
      - Deadlines and go/no-go: how-to/deadlines.md
      - Conflict tasks and collapse: how-to/conflict.md
      - Test effects: how-to/effects.md
      - Fit a hierarchical model: how-to/bayes.md
      - Plan a study: how-to/plan.md
      - Draw figures and reports: how-to/figures.md
      - Come from another tool: how-to/other-tools.md
  - Explanation:
      - Which method when: explanation/methods.md
      - The two papers: explanation/papers.md
      - Mathematics: explanation/mathematics.md
      - Architecture: explanation/architecture.md
  - Reference:
      - Python: reference/python.md
      - Validation: validation.md
      - Benchmarks: benchmarks.md
