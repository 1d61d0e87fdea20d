# `make docs` builds this site. It loads nothing from the network, so it has no web fonts.
site_name: toolwire
site_dir: build/docs
use_directory_urls: false
extra_css: [site.css]
hooks: [scripts/manual.py]
watch: [README.md, examples, src]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions:
              - scripts/manual_signatures.py
            docstring_section_style: list
            filters: ["!^_"]
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

# scripts/manual.py adds the home page, the examples and the API reference.
nav:
  - Home: index.md
  - Calls:
      - streaming.md
      - structured-output.md
      - conversations.md
      - uploads.md
      - settings.md
      - caching.md
      - errors.md
      - embeddings.md
  - Tools:
      - tools.md
      - mcp.md
      - chat.md
      - tool-search.md
      - strict.md
      - policies.md
  - Agents:
      - loop.md
      - agents.md
      - steering.md
      - resuming.md
      - long-conversations.md
      - stored-runs.md
      - durable.md
      - browsers.md
  - Models:
      - providers.md
      - models.md
  - Generated clients:
      - generator-tutorial.md
      - regenerating.md
      - comparing.md
      - generated-clients.md
      - generated-errors.md
      - generated-paging.md
      - generated-files.md
      - generated-streams.md
      - vendor-types.md
  - Recipes:
      - recipes/coding-agent.md
      - recipes/approval.md
      - recipes/budgets.md
      - recipes/sub-agents.md
      - api-tools.md
      - recipes/batch.md
      - moving-in.md
  - Testing and monitoring:
      - testing.md
      - observability.md
  - The project:
      - performance.md
      - architecture.md
