"""Reading sources, labels and images, and deciding what may enter the data set."""
