"""The sensors that run in a cell's init, where paths and process ids are the cell's own."""
