# Table II of Nachmani and Dovrat (2021), with mask noise. For theirs: job=multi30k-diffusion-paper
job: multi30k-diffusion
axes:
  tokenizer.vocab_size: [1024, 2048, 4096, 8192]
baseline: vocab_size=4096
seeds: [1, 2]

per_job: # sized for two cores
  multi30k-diffusion:
    settings:
      cluster.workers: 1
      method: {noise: mask, width: 64, layers: 2, zero_resource: 0}
      train:
        steps: 2400
        max_minutes: null
        precision: float32 # faster than bfloat16 at this width
        batch_size: 64
        learning_rate: 0.01
        muon_rate: 0.01
        warmup_steps: 50
        validate_every: 800
        validation_lines: 200
  multi30k-diffusion-paper:
    note: >-
      In trials this short, the variational bound alone learns too little, so they add an auxiliary
      cross-entropy, use the Muon optimiser, and decode at temperature 0.
    settings:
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

published: vocab-size
