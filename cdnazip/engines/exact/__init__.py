"""The model of Loewenstern and Yianilos, with its linear search of the whole past."""
