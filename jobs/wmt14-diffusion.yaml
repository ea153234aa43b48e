# Our diffusion recipe on WMT14, at the size of a base transformer, for GPUs. It is not tuned.
# The settings that it leaves open are chosen as for any job. docs/results.md estimates its hours.
data:
  parallel:
    - languages: [de, en]
      train: {hub: wmt/wmt14, config: de-en}
      valid: {hub: wmt/wmt14, config: de-en} # newstest2013
      test: {hub: wmt/wmt14, config: de-en} # newstest2014
    - languages: [fr, en]
      train: {hub: wmt/wmt14, config: fr-en}
      valid: {hub: wmt/wmt14, config: fr-en}
      test: {hub: wmt/wmt14, config: fr-en}
    - languages: [de, fr] # no training data: method.zero_resource back-translates some
      test: {sacrebleu: wmt19}
cluster:
  workers: 4
tokenizer:
  vocab_size: 32768
  sample_size: 2000000
method:
  name: diffusion
  noise: deletion # span diffusion
  width: 512
  layers: 6
  heads: 8
  dropout: 0.1
  zero_resource: 0.3
train:
  steps: 300000
  batch_size: 2048
  accumulation: 2 # 256 pairs at a time on each GPU
  learning_rate: 0.002
  muon_rate: 0.002
  warmup_steps: 4000
  validate_every: 5000
  validation_lines: 1000
  checkpoint_every: 2500
