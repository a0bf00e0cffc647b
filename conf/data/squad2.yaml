name: squad2
