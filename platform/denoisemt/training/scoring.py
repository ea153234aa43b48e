from denoisemt.evaluation.scoring import current_results as current_results
