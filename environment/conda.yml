# Python and a C compiler for the book, on Linux. From the top of the checkout:
#
#   conda env create -f environment/conda.yml
#   conda activate gpubook
#   pip install -c environment/pins/cu13.txt -e ".[cu13]"    # or cu12, or cpu
#   pip install --no-deps -r environment/pins/cudnn.txt      # with cu13 only
#
# CUDA and cuDNN come with pip's wheels. A conda package of either would be a second copy.
name: gpubook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - gcc # Triton compiles a small C module before its first launch
  - make
