# Nachmani and Dovrat (2021) found no major difference between T = 1000 and T = 4000.
job: multi30k-diffusion-paper
axes:
  method.timesteps: [1000, 4000]
seeds: [1, 2]
decodings:
  the job's steps: {}
  all T steps: {decode.steps: null}
decoding_lines: 16

per_job: # sized for two cores
  multi30k-diffusion-paper:
    note: >-
      In trials this short, the variational bound alone learns too little, so they add an auxiliary
      cross-entropy, use the Muon optimiser, and decode at temperature 0.
    settings:
      data.parallel.2: null
      cluster.workers: 1
      method: {width: 64, auxiliary_weight: 10}
      train:
        steps: 2400
        max_minutes: null
        batch_size: 32
        optimizer: muon
        learning_rate: 0.01
        warmup_steps: 40
        decay: linear
        validate_every: 800
        validation_lines: 200
      decode.steps: 10
  wmt-small-diffusion:
    note: The trials have the paper's noise, sampler and tokenizer, on the aligned canvas.
    settings:
      cluster: {workers: 1, cpus_per_worker: 1}
      tokenizer: {kind: wordpiece, vocab_size: 4096}
      method: {noise: uniform, time_embedding: decoder}
      train.max_minutes: 20
      decode: {sampler: posterior, steps: 4}

published: diffusion-steps
