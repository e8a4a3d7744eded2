channels: [conda-forge]
dependencies:
  - python=3.12
  - scikit-learn=1.9
  - hmmlearn=0.3.3
  - armadillo=15.6
  - pomegranate=1.0
  - libblas=*=*openblas
  - pandas
  - pyarrow
