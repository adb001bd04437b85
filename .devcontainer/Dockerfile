# Linux for a reader on a Mac, on Windows or in a codespace. It has make, gcc and git already.
FROM python:3.12-bookworm
RUN useradd --create-home --shell /bin/bash reader
