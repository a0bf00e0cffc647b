name: squad
