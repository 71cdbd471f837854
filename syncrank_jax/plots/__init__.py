"""Result tables to figures."""
