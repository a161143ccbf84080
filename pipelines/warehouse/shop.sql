CREATE TABLE customers (id integer PRIMARY KEY, city text);
CREATE TABLE orders (
    id integer PRIMARY KEY,
    customer_id integer REFERENCES customers,
    ordered_on date NOT NULL,
    amount numeric(8, 2) NOT NULL,
    status text NOT NULL,
    updated_at timestamp NOT NULL
);
INSERT INTO customers VALUES (1, 'Oslo'), (2, 'Bern');
INSERT INTO orders VALUES
    (1, 1, '2024-02-01', 10.00, 'paid', '2024-02-01 09:00'),
    (2, 1, '2024-03-01', 25.50, 'paid', '2024-03-01 10:00'),
    (3, 2, '2024-03-01', 40.00, 'paid', '2024-03-01 23:50');
