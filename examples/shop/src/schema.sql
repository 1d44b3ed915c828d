BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS categories (
    id     INTEGER PRIMARY KEY,
    parent INTEGER REFERENCES categories,
    name   TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS products (
    id    INTEGER PRIMARY KEY,
    stock INTEGER NOT NULL,
    -- The highest fencing token that has read this row.
    stamp INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS orders (
    product  INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL
);

INSERT OR IGNORE INTO categories VALUES
    (1, NULL, 'Drinks'),
        (2, 1, 'Tea'), (3, 2, 'Green'), (4, 2, 'Black'),
        (5, 1, 'Coffee'), (6, 5, 'Beans'), (7, 5, 'Ground'),
    (8, NULL, 'Kitchen'),
        (9, 8, 'Pots'), (10, 9, 'Teapots'), (11, 9, 'Kettles');
INSERT OR IGNORE INTO products (id, stock) VALUES (1, 10), (2, 10), (3, 1000);

COMMIT;
