-- Its record has undecided events of several orders, which only a jq program can find in one.
ALTER TABLE stockd_dead_letters ADD COLUMN is_shared BOOLEAN NOT NULL DEFAULT FALSE;
