# The method of Nachmani and Dovrat (2021) at its own sizes, for GPUs. It has not been run.
data:
  root: corpora/wmt14 # line-aligned text, which is not downloaded
  parallel:
    - languages: [de, en]
      train: [train.de-en.de, train.de-en.en]
      valid: [newstest2013.de, newstest2013.en]
      test: [newstest2014.de-en.de, newstest2014.de-en.en]
    - languages: [fr, en]
      train: [train.fr-en.fr, train.fr-en.en]
      valid: [newstest2013.fr, newstest2013.en]
      test: [newstest2014.fr-en.fr, newstest2014.fr-en.en]
    - languages: [de, fr] # no train: zero-shot
      test: [newstest2019.de-fr.de, newstest2019.de-fr.fr]
cluster:
  workers: 8
tokenizer:
  kind: wordpiece
  vocab_size: 4096
method:
  name: diffusion
  noise: uniform
  schedule: cosine
  timesteps: 1000
  time_sampling: importance
  objective: bound
  length: fixed
  max_length: 128
  positions: axial
  time_embedding: both
  tie_embeddings: false
  own_vocabulary: false
  decoder_tag: false
  convolution: false
  width: 512
  layers: 12
  heads: 16
  dropout: 0.0
train:
  steps: 500000 # the paper does not say
  batch_size: 512
  batch_by_length: false
  optimizer: adamw
  learning_rate: 0.0005
  weight_decay: 0.0
  decay: none
  gamma: 0.9
  validate_every: 20000
  validation_lines: 200
decode:
  sampler: posterior
  steps: null # all T
  temperature: 1.0
