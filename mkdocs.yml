site_name: corpusvec
site_description: From text dumps to evaluated word vectors
strict: true
# The site opens from a local directory, and loads no remote fonts.
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Getting started: [installation.md, quickstart.md, tutorial.md, study.md]
  - Guides:
      - training.md
      - inputs.md
      - sequences.md
      - queries.md
      - groups.md
      - concordance.md
      - embedding.md
      - search.md
      - exports.md
      - evaluation.md
      - contexts.md
      - retrofitting.md
      - transfer.md
      - sentences.md
      - refresh.md
      - fetch.md
      - python.md
      - cluster.md
      - connect.md
      - kubernetes.md
  - troubleshooting.md
  - Methods:
      - methods/text.md
      - methods/contexts.md
      - methods/training.md
      - methods/lexicons.md
      - methods/embedding.md
      - methods/evaluation.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/recipes.md
      - reference/python.md
      - reference/formats.md
      - reference/storage.md
  - Results:
      - results/speed.md
      - results/texts.md
      - results/sequences.md
      - results/search.md
      - results/groups.md
      - results/connect.md
      - results/concordance.md
      - results/change.md
      - results/papers.md
      - results/data.md
  - architecture.md
