name: squad2
unanswerable_share: 0.5  # as its paper says of dev and test; train has a third
