#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;
    using System.Linq;

    /// <summary>What to do with a name that a struct's shape lacks.</summary>
    internal enum UnknownNames
    {
        /// <summary>For an untyped call, in which the name may be misspelt.</summary>
        Refuse,

        /// <summary>For a call from generated types, in which the name is from another version of the game.</summary>
        Omit,
    }

    /// <summary>
    /// Checks the names in a call's arguments against the schema, because the server would skip an unknown one and run the
    /// call with a default. A value of the wrong type is left for the server, which refuses it.
    /// </summary>
    internal sealed class ArgumentNames
    {
        private readonly UnknownNames unknownNames;

        private ArgumentNames(UnknownNames unknownNames) => this.unknownNames = unknownNames;

        /// <summary>Returns the arguments to send.</summary>
        public static Value Check(Shape? shape, Value args, UnknownNames unknownNames) =>
            new ArgumentNames(unknownNames).Check(shape, args, "args", 0);

        private static RefusalException UnknownName(Shape shape, Value name, string path)
        {
            var names = shape.Members.Count == 0 ? "no fields" : string.Join(", ", shape.Members.Select(member => member.Name));
            return RefusalException.NotSent("bad_arguments", $"{path}.{Step(name)} does not exist: {path} has {names}.");
        }

        private static string Step(Value key) => key.AsString ?? key.ToString();

        /// <summary>The depth counts the lists and maps that enclose the value. The packer refuses what lies too deep.</summary>
        private Value Check(Shape? shape, Value? value, string path, int depth)
        {
            if (value is null) return Value.Nil;
            if (shape is null || depth >= Limit.ArgumentDepth) return value;

            return (shape.Type, value.Content) switch
            {
                ("option", not null) => CheckOption(shape, value, path, depth),
                ("list", List<Value> items) => CheckList(shape, items, path, depth),
                ("map", Dictionary<Value, Value> entries) => CheckMap(shape, entries, path, depth),
                ("struct", Dictionary<Value, Value> fields) => CheckStruct(shape, fields, path, depth),
                ("enum", Dictionary<Value, Value> { Count: 1 } variant) => CheckVariant(shape, variant.First(), path, depth),
                ("enum", string variant) when shape.Find(variant) is null => throw UnknownName(shape, value, path),
                _ => value,
            };
        }

        private Value CheckOption(Shape shape, Value value, string path, int depth)
        {
            // Unwrapping an option does not add to the depth, so a shape that is an option of itself needs its own guard.
            var seen = new HashSet<Shape>();
            Shape? item = shape;
            while (item is { Type: "option" })
            {
                if (!seen.Add(item)) return value;
                item = item.Find("item")?.Shape;
            }
            return Check(item, value, path, depth);
        }

        private Value CheckList(Shape shape, List<Value> items, string path, int depth)
        {
            var itemShape = shape.Find("item")?.Shape;
            return Value.List(items.Select((item, index) => Check(itemShape, item, $"{path}[{index}]", depth + 1)));
        }

        private Value CheckMap(Shape shape, Dictionary<Value, Value> entries, string path, int depth)
        {
            var keyShape = shape.Find("key")?.Shape;
            var valueShape = shape.Find("value")?.Shape;
            var kept = new Dictionary<Value, Value>();
            foreach (var (key, item) in entries)
            {
                var keptKey = Check(keyShape, key, $"a key of {path}", depth + 1);
                var keptItem = Check(valueShape, item, $"{path}[{Step(key)}]", depth + 1);

                // Two keys may differ only in a field that has been left out.
                if (!kept.TryAdd(keptKey, keptItem)) throw RefusalException.NotSent("bad_arguments", $"{path} has a key twice.");
            }
            return new Value(kept);
        }

        private Value CheckStruct(Shape shape, Dictionary<Value, Value> fields, string path, int depth)
        {
            var kept = new Dictionary<Value, Value>();
            foreach (var (name, field) in fields)
            {
                var member = shape.Find(name.AsString);
                if (member is not null) kept.Add(name, Check(member.Shape, field, $"{path}.{member.Name}", depth + 1));
                else if (unknownNames == UnknownNames.Refuse) throw UnknownName(shape, name, path);
            }
            return new Value(kept);
        }

        /// <summary>An unknown variant cannot be left out, because it is the whole value.</summary>
        private Value CheckVariant(Shape shape, KeyValuePair<Value, Value> variant, string path, int depth)
        {
            var member = shape.Find(variant.Key.AsString) ?? throw UnknownName(shape, variant.Key, path);
            return Value.Map((variant.Key, Check(member.Shape, variant.Value, $"{path}.{member.Name}", depth + 1)));
        }
    }
}
