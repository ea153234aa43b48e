# The method of Nachmani and Dovrat (2021) at the paper's model size, on WMT14, for GPUs.
# docs/results.md estimates its hours on the example cluster.
run:
  defaults: fixed
data:
  balance: true
  parallel:
    - languages: [de, en]
      train: {hub: wmt/wmt14, config: de-en}
      valid: {hub: wmt/wmt14, config: de-en} # newstest2013
      test: {hub: wmt/wmt14, config: de-en} # newstest2014
    - languages: [fr, en]
      train: {hub: wmt/wmt14, config: fr-en}
      valid: {hub: wmt/wmt14, config: fr-en}
      test: {hub: wmt/wmt14, config: fr-en}
    - languages: [de, fr] # no training data, so it is scored zero-shot
      test: {sacrebleu: wmt19}
cluster:
  workers: 4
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
  steps: 500000 # the paper gives no number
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
  steps: null # all of method.timesteps
  temperature: 1.0
