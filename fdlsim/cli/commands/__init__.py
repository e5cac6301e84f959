"""Each module here is one command, named as the module is, and is imported only when it is used."""
