#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using Cellmesh.Wire;

    /// <summary>Applies edits in place, so that each costs its own size and not that of its field.</summary>
    internal static class Edits
    {
        public static void Apply(Sighting sighting, ReadOnlyMemory<byte> edits, Action<Replica, Change>? report)
        {
            for (var cursor = new Cursor(edits); !cursor.IsEmpty;)
            {
                var count = Unpacker.ArrayHead(ref cursor);
                if (count is 0 or > Unpacker.DepthMax) throw new InvalidDataException($"an edit has {count} items");
                var fields = sighting.Kind.Fields;
                var head = Unpacker.Read(ref cursor, 0).IndexBelow(fields.Count * 4)
                    ?? throw new InvalidDataException($"an edit names no field of {sighting.Kind.Name}");
                var (field, kind, path) = (fields[head / 4], (ChangeKind)(head % 4), new List<Value>());
                // The steps count towards the depth, or edits could build a value that is deeper than any that can be read.
                while (--count > 0) path.Add(Unpacker.Read(ref cursor, Unpacker.DepthMax - path.Count));
                var after = kind == ChangeKind.Removed ? null : Pop(path);

                var before = sighting.Values.GetValueOrDefault(field);
                if (kind == ChangeKind.Replaced && path.Count == 0)
                {
                    if (Equals(before, after)) continue;
                    kind = before is null ? ChangeKind.Added : after is null ? ChangeKind.Removed : ChangeKind.Modified;
                }
                // A later edit in the frame may reach into the value before the game has been told of this one.
                var stored = report is null ? after : after?.Copy();
                var fits = (after is null) == (kind == ChangeKind.Removed) && (path.Count == 0
                    ? PutEntry(sighting.Values, field, kind, stored, out before)
                    : PutWithin(before, path, kind, stored, out before));
                if (!fits) throw new InvalidDataException($"an edit does not fit {field.Component}.{field.Name}");
                report?.Invoke(sighting.Replica, new Change(kind, field, path, before, after));
            }
        }

        private static Value? Pop(List<Value> items)
        {
            if (items.Count == 0) return null;
            var last = items[^1];
            items.RemoveAt(items.Count - 1);
            return last;
        }

        private static bool PutWithin(Value? parent, List<Value> path, ChangeKind kind, Value? item, out Value? before)
        {
            for (var step = 0; step < path.Count - 1; step++) parent = parent?.Child(path[step]);
            before = null;
            return parent?.Content switch
            {
                Dictionary<Value, Value> map => PutEntry(map, path[^1], kind, item, out before),
                List<Value> list => PutItem(list, path[^1], kind, item, out before),
                _ => false,
            };
        }

        private static bool PutEntry<TKey>(Dictionary<TKey, Value> map, TKey key, ChangeKind kind, Value? item, out Value? before)
            where TKey : notnull
        {
            if (map.TryGetValue(key, out before) == (kind == ChangeKind.Added)) return false;
            if (item is null) map.Remove(key);
            else map[key] = item;
            return true;
        }

        private static bool PutItem(List<Value> list, Value step, ChangeKind kind, Value? item, out Value? before)
        {
            before = null;
            var inserts = kind == ChangeKind.Added;
            if (step.IndexBelow(inserts ? list.Count + 1 : list.Count) is not int index) return false;
            if (!inserts) before = list[index];
            if (item is null) list.RemoveAt(index);
            else if (inserts) list.Insert(index, item);
            else list[index] = item;
            return true;
        }
    }
}
