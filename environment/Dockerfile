# The book with CUDA, in JupyterLab. From the top of the checkout:
#
#   docker build -f environment/Dockerfile -t gpubook .
#   docker run --rm -it --gpus all -p 127.0.0.1:8888:8888 gpubook
#
# The wheels bring CUDA and cuDNN, and `--gpus` lends the host's driver. NVIDIA's CUDA image would
# only add a second copy of the libraries.
FROM ubuntu:24.04

# Triton compiles a small C module against Python's headers; python3-venv has the pip that fetches uv.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates gcc git libc6-dev make python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

USER ubuntu
RUN mkdir /home/ubuntu/book
WORKDIR /home/ubuntu/book

# A build sees no GPU, so it cannot choose. For a driver before 580: --build-arg GPUBOOK_SET=cu12
ARG GPUBOOK_SET=cu13
# Only what the install reads, so that editing a page does not download everything again.
COPY --chown=ubuntu:ubuntu Makefile pyproject.toml README.md LICENSE ./
COPY --chown=ubuntu:ubuntu environment environment
COPY --chown=ubuntu:ubuntu src src
RUN UV_NO_CACHE=1 make setup GPUBOOK_SET=$GPUBOOK_SET
COPY --chown=ubuntu:ubuntu . .

ENV PATH=/home/ubuntu/book/.venv/bin:$PATH
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 8888
# Docker can forward the port only if Jupyter listens beyond the container's loopback. Its token stays on.
CMD ["sh", "-c", "gpubook workspace && exec jupyter lab --ip=0.0.0.0 --no-browser my-book"]
