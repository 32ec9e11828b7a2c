animals: [dog, horse]
vehicles: [train, bicycle]
