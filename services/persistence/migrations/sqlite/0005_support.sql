-- The account or the entity that an operator's action was aimed at. Older entries get it if they name it by its id.
ALTER TABLE audit ADD COLUMN subject BLOB;
UPDATE audit SET subject = unhex(coalesce(request ->> 'account', request ->> 'target', request ->> 'entity')) WHERE json_valid(request);
CREATE INDEX audit_by_subject ON audit (subject, at) WHERE subject IS NOT NULL;
