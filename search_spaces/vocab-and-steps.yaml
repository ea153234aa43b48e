# The two ablations of Nachmani and Dovrat (2021), on span diffusion and on real text.
job: hsb-de-diffusion
axes:
  tokenizer.vocab_size: [2048, 4096, 8192]
baseline: vocab_size=4096
seeds: [1, 2, 3]
decodings:
  1 step: {decode.steps: 1}
  3 steps: {decode.steps: 3}
  6 steps: {decode.steps: 6}
  12 steps: {decode.steps: 12}
decoding_lines: 300

per_job: # sized for two cores
  hsb-de-diffusion:
    settings:
      data.parallel.0.one_way: true
      cluster: {workers: 1, cpus_per_worker: 1}
      method: {noise: deletion, width: 64, layers: 2}
      train: {steps: 500, max_minutes: null, batch_size: 32, validate_every: 500}
