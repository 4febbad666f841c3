-- Made-up figures.
CREATE TABLE orders (product TEXT NOT NULL, batch TEXT NOT NULL, sold INTEGER NOT NULL, returned INTEGER NOT NULL);
INSERT INTO orders VALUES
  ('kettle', 'K-11', 400, 6),
  ('kettle', 'K-12', 250, 35),
  ('toaster', 'T-03', 520, 9),
  ('grinder', 'G-08', 180, 4);
