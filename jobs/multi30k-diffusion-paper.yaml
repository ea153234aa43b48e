# The method of Nachmani and Dovrat (2021) on Multi30k, in a network sized for two cores.
# docs/diffusion.md lists where it differs from the paper.
run:
  defaults: fixed
data:
  balance: true
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/
  parallel:
    - languages: [de, en]
      train: [train.de.gz, train.en.gz]
      valid: [val.de.gz, val.en.gz]
      test: [test_2016_flickr.de.gz, test_2016_flickr.en.gz]
    - languages: [fr, en]
      train: [train.fr.gz, train.en.gz]
      valid: [val.fr.gz, val.en.gz]
      test: [test_2016_flickr.fr.gz, test_2016_flickr.en.gz]
    - languages: [de, fr] # no training data, so it is scored zero-shot
      test: [test_2016_flickr.de.gz, test_2016_flickr.fr.gz]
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
  max_length: 32
  positions: axial
  time_embedding: both
  tie_embeddings: false
  own_vocabulary: false
  decoder_tag: false
  convolution: false
  width: 128
  layers: 2
  heads: 4
  dropout: 0.0
train:
  steps: 1000000 # max_minutes ends the run first
  max_minutes: 60
  precision: fastest
  batch_size: 64
  batch_by_length: false
  optimizer: adamw
  learning_rate: 0.0015
  weight_decay: 0.0
  decay: none
  gamma: 0.9
  validate_every: 4000
  validation_lines: 100
decode:
  sampler: posterior
  steps: 50
  temperature: 0.0
