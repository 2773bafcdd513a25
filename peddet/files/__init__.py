"""Reading and writing files safely, and opening those that earlier releases stored."""
