# The tools are .venv's own, so their versions are those of `make lint`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: python3 environment/run.py ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: python3 environment/run.py ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
        require_serial: true
      - id: tidy
        name: gpubook tidy --check
        entry: python3 environment/run.py gpubook tidy --check
        language: system
        files: ^(book/|notebooks/|src/gpubook/(pages|figures|publish)/|_toc\.yml|_links\.yml)
        pass_filenames: false
