-- MySQL builds it while the table is in use.
ALTER TABLE stockd_dead_letters ADD KEY by_order (pool_id, order_id);
