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

# scripts/manual.py adds the home page, the changelog, the examples and the API reference.
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Calls:
      - providers.md
      - streaming.md
      - conversations.md
      - uploads.md
      - structured-output.md
      - settings.md
      - errors.md
      - caching.md
      - models.md
      - embeddings.md
      - recipes/batch.md
      - recipes/budgets.md
      - moving-in.md
  - Tools:
      - tools.md
      - mcp.md
      - policies.md
      - strict.md
      - tool-search.md
      - chat.md
  - Agents:
      - loop.md
      - agents.md
      - stored-runs.md
      - browsers.md
      - steering.md
      - long-conversations.md
      - durable.md
      - resuming.md
      - recipes/coding-agent.md
  - Generated clients:
      - generator-tutorial.md
      - regenerating.md
      - comparing.md
      - generated-clients.md
      - generated-calls.md
      - api-tools.md
      - vendor-types.md
  - Testing and monitoring:
      - testing.md
      - observability.md
  - Reference:
      - reference/calls.md
      - reference/providers.md
      - reference/tools.md
      - reference/runs.md
      - reference/generator.md
      - reference/testing.md
      - reference/telemetry.md
  - The project:
      - performance.md
      - architecture.md
      - CHANGELOG.md
