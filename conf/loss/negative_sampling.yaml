name: negative_sampling
negatives: 10
