run:
  name: spans
  root: .
  seed: 1
  defaults: adaptive
cluster:
  address: null
  workers: 1
  gpu: false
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
    one_way: false
    tokenized: false
  monolingual: []
  max_length: 128
  max_ratio: 3.0
  drop_duplicates: true
  drop_overlap: true
  hold_out: 1000
  balance: true
tokenizer:
  vocab_size: 360
  kind: lossless
  sample_size: 500000
method:
  width: 16
  dropout: 0.2
  label_smoothing: 0.1
  max_length: 128
  layers: 1
  heads: 4
  feedforward_ratio: 1
  convolution: true
  positions: share
  tie_embeddings: true
  own_vocabulary: true
  encoder_tags: true
  noise: deletion
  decoder_layers: 1
  schedule: linear
  timesteps: 1000
  time_sampling: uniform
  objective: cross_entropy
  auxiliary_weight: 0.0
  length: predicted
  length_weight: 0.5
  time_embedding: none
  decoder_tag: true
  denoising: 0.0
  zero_resource: 0.0
  zero_resource_denoising: 0.1
  zero_resource_start: 0.5
  monolingual_start: 0.25
  name: diffusion
train:
  steps: 300
  init_from: null
  teacher: null
  max_minutes: null
  patience: null
  batch_size: 128
  batch_tokens: 300
  accumulation: 1
  batch_by_length: true
  optimizer: muon
  muon_rate: 0.01
  learning_rate: 0.012
  beta1: 0.9
  beta2: 0.98
  weight_decay: 0.6
  clip_norm: 1.0
  warmup_steps: 60
  decay: linear
  gamma: 1.0
  averaging: 0.0
  share_spelling: true
  precision: float32
  validate_every: 200
  validation_lines: 200
  select_by: chrf
  max_copy_rate: 0.5
  checkpoint_every: 500
  log_every: 20
decode:
  sampler: confidence
  steps: 6
  temperature: 0.0
  lengths: null
  pace: linear
  apart: true
  end_penalty: 1.5
