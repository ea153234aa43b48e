"""What every other package uses: errors, settings, storage, randomness and run folders."""
