#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using Cellmesh.Wire;

    /// <summary>
    /// Applies the edits of a frame to an entity's fields. "Edits" in docs/protocol.md gives the format. Values are changed in
    /// place, so that a small edit to a large field is cheap.
    /// </summary>
    internal static class Edits
    {
        private const int EditKindCount = 1 << HeadBits.EditKind;

        public static void Apply(PartState state, ReadOnlyMemory<byte> edits, Action<Replica, Change>? report)
        {
            var cursor = new Cursor(edits);
            while (!cursor.IsEmpty) Apply(state, Read(ref cursor, state.Kind), report);
        }

        /// <summary>Reads <c>[head, step, ..., value]</c>.</summary>
        private static Edit Read(ref Cursor cursor, Kind entityKind)
        {
            var count = Unpacker.ReadArrayLength(ref cursor);
            if (count is 0 or > Unpacker.DepthMax) throw new InvalidDataException($"an edit has {count} items");

            var head = Unpacker.Read(ref cursor, 0).IndexBelow(entityKind.Fields.Count * EditKindCount)
                ?? throw new InvalidDataException($"an edit names no field of {entityKind.Name}");
            var field = entityKind.Fields[head / EditKindCount];
            var kind = (ChangeKind)(head % EditKindCount);

            // The steps count towards the depth. Otherwise a chain of edits could build a value deeper than the limit.
            var items = new List<Value>();
            for (var index = 1ul; index < count; index++) items.Add(Unpacker.Read(ref cursor, Unpacker.DepthMax - items.Count));

            var value = kind == ChangeKind.Removed ? null : Pop(items);
            return new Edit { Field = field, Kind = kind, Path = items, Value = value };
        }

        private static void Apply(PartState state, Edit edit, Action<Replica, Change>? report)
        {
            var fieldValue = state.Values.GetValueOrDefault(edit.Field);
            var kind = edit.Kind;
            if (kind == ChangeKind.Replaced && edit.Path.Count == 0)
            {
                // The server sets the whole field without knowing what the client had, so the change is worked out here.
                if (Equals(fieldValue, edit.Value)) return;
                kind = KindOfChange(fieldValue, edit.Value);
            }
            if (edit.Value is null && kind != ChangeKind.Removed) throw DoesNotFit(edit.Field);

            // The report is delivered after the whole frame, and a later edit in the frame may change the stored value.
            var stored = report is null ? edit.Value : edit.Value?.Copy();
            Value? before;
            var fits = edit.Path.Count == 0
                ? PutEntry(state.Values, edit.Field, kind, stored, out before)
                : PutWithin(fieldValue, edit.Path, kind, stored, out before);
            if (!fits) throw DoesNotFit(edit.Field);

            report?.Invoke(state.Replica, new Change(kind, edit.Field, edit.Path, before, edit.Value));
        }

        private static ChangeKind KindOfChange(Value? before, Value? after)
        {
            if (before is null) return ChangeKind.Added;
            if (after is null) return ChangeKind.Removed;
            return ChangeKind.Modified;
        }

        private static InvalidDataException DoesNotFit(Field field) =>
            new InvalidDataException($"an edit does not fit {field.Component}.{field.Name}");

        private static Value? Pop(List<Value> items)
        {
            if (items.Count == 0) return null;

            var last = items[^1];
            items.RemoveAt(items.Count - 1);
            return last;
        }

        /// <summary>Each of the Put functions returns false if the edit does not fit. A null item is a removal.</summary>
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
            var exists = map.TryGetValue(key, out before);
            var fits = kind == ChangeKind.Added ? !exists : exists;
            if (!fits) return false;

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

        private struct Edit
        {
            public Field Field;
            public ChangeKind Kind;
            public List<Value> Path;

            /// <summary>Null for a removal, and for a replacement that hides the field.</summary>
            public Value? Value;
        }
    }
}
