run:
  name: diffusion-paper
  root: .
  seed: 1
cluster:
  address: null
  workers: 1
  gpu: auto
  cpus_per_worker: null
  max_restarts: 5
tracking:
  uri: null
  experiment: denoisemt
data:
  root: text
  parallel:
  - languages:
    - de
    - en
    train:
    - train.de
    - train.en
    valid: null
    test:
    - test.de
    - test.en
    shard: 1/1
    weight: 1.0
  monolingual: []
  max_length: 128
  max_ratio: 3.0
  drop_duplicates: true
  drop_overlap: true
  hold_out: 1000
  balance: true
tokenizer:
  vocab_size: 200
  kind: wordpiece
  sample_size: 500000
method:
  width: 16
  layers: 1
  heads: 4
  feedforward_ratio: 4
  convolution: false
  dropout: 0.0
  max_length: 24
  positions: axial
  tie_embeddings: false
  own_vocabulary: false
  label_smoothing: 0.1
  zero_resource: 0.0
  zero_resource_denoising: 0.1
  zero_resource_start: 0.5
  name: diffusion
  noise: uniform
  schedule: cosine
  timesteps: 8
  time_sampling: importance
  objective: bound
  auxiliary_weight: 0.0
  length: fixed
  length_weight: 0.5
  time_embedding: both
  decoder_tag: false
train:
  steps: 300
  init_from: null
  max_minutes: null
  batch_size: 32
  accumulation: 1
  batch_by_length: false
  optimizer: adamw
  muon_rate: 0.01
  learning_rate: 0.01
  beta1: 0.9
  beta2: 0.98
  weight_decay: 0.05
  clip_norm: 1.0
  warmup_steps: 20
  decay: linear
  gamma: 1.0
  precision: auto
  validate_every: 1000
  validation_lines: 16
  max_copy_rate: 0.5
  checkpoint_every: 500
  log_every: 100
decode:
  sampler: posterior
  steps: 4
  temperature: 0.0
  lengths: null
  pace: linear
  apart: true
