"""Reading two-class tables from delimited text, .npz and LIBSVM files."""
