"""Any torch module as a network: how it is built, called, checked and played."""
