-- The account or the entity that an operator's action was aimed at. Older entries get it if they name it by its id.
ALTER TABLE audit ADD COLUMN subject BYTEA;
UPDATE audit SET subject = decode(substring(request FROM '"entity":"([0-9a-f]{32})"'), 'hex') WHERE action = 'call';
UPDATE audit SET subject = decode(substring(request FROM '"(?:account|target)":"([0-9a-f]{32})"'), 'hex') WHERE action <> 'call';
CREATE INDEX audit_by_subject ON audit (subject, at) WHERE subject IS NOT NULL;
