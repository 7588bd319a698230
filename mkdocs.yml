# `make docs` builds the manual into site/.
site_name: ckbc
strict: true
use_directory_urls: false # so that the site also opens without a server
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from another host
extra_css: [site.css]

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/your-kb.md
      - tutorials/papers.md
  - Guides for your knowledge base:
      - guides/fill.md
      - guides/documents.md
      - guides/verify.md
      - guides/harvest.md
      - guides/review.md
      - guides/merge.md
      - guides/complete.md
      - guides/python.md
      - guides/models.md
      - guides/safety.md
  - Guides for research:
      - guides/experiments.md
      - guides/extending.md
      - guides/reruns.md
      - guides/cluster.md
      - guides/score.md
      - guides/rate.md
      - guides/publishing.md
  - Methods:
      - methods/fill.md
      - methods/bulk.md
      - methods/ecbrf.md
      - methods/p-dbs.md
  - Results:
      - results/completion.md
      - results/verification.md
      - results/papers.md
      - results/beyond.md
      - results/performance.md
  - Reference:
      - reference/glossary.md
      - reference/commands.md
      - reference/api.md
      - reference/file-formats.md
      - reference/rdf.md
      - reference/config.md
      - reference/outputs.md
  - Development:
      - contributing.md
      - architecture.md

markdown_extensions:
  - sane_lists
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
  - toc:
      permalink: true
      # GitHub's anchors, so that a link works there too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

hooks: [docs/repository_links.py]
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [workflow_scripts]
          options:
            extensions: [docs/shared_options.py]
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
