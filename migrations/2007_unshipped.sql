-- Sold, and still on the shelf.
ALTER TABLE stockd_levels ADD COLUMN unshipped BIGINT NOT NULL DEFAULT 0;
