"""What runs in the zygote's children: building a filesystem, and a cell's init."""
