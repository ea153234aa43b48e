# The designs for diffusion, and the baseline. All get equal time.
job: hsb-de-diffusion
settings:
  data.parallel.0.one_way: true
  cluster: {workers: 1, cpus_per_worker: 1}
  train.max_minutes: 3.5
variants:
  predicted length: {method.length: predicted}
  span diffusion: {method.noise: deletion, decode.steps: 6}
  aligned canvas: {method.softmax_sample: null}
  sampled softmax: {}
  autoregressive: {method.name: autoregressive, method.copy_source: true, decode.beam: 4}
seeds: [1, 2, 3]
