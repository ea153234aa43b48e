# From masked diffusion to our default, one change at a time, and the baseline. All get equal time.
job: hsb-de-diffusion
settings:
  data.parallel.0.one_way: true
  cluster: {workers: 1, cpus_per_worker: 1}
  train.max_minutes: 3.5
variants:
  mask noise: {method.noise: mask, decode.steps: 10}
  deletion noise: {method.noise: deletion, decode.steps: 6}
  one decoder layer: {method.noise: deletion, method.decoder_layers: 1, decode.steps: 6}
  autoregressive: {method.name: autoregressive, method.copy_source: true, decode.beam: 4}
seeds: [1, 2, 3]
