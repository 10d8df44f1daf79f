#nullable enable

namespace Cellmesh
{
    using System;
    using System.Collections.Generic;
    using System.Globalization;
    using System.Linq;
    using System.Numerics;

    /// <summary>
    /// An argument, a reply or a field, without a generated type. Each <c>As</c> property is null if the value is of
    /// another sort. Two values are equal if their contents are.
    /// </summary>
    public sealed class Value : IEquatable<Value>
    {
        internal Value(object? content) => Content = content;

        /// <summary>A unit, or an empty option.</summary>
        public static Value Nil { get; } = new Value(null);

        /// <summary>Whether it is <see cref="Nil"/>.</summary>
        public bool IsNil => Content is null;

        /// <summary>A bool.</summary>
        public bool? AsBool => Content as bool?;

        /// <summary>An integer of any width.</summary>
        public BigInteger? AsInteger => Content as BigInteger?;

        /// <summary>A float of either width.</summary>
        public double? AsFloat => Content is float single ? single : Content as double?;

        /// <summary>A string, or the name of an enum's variant that has no data.</summary>
        public string? AsString => Content as string;

        /// <summary>Bytes.</summary>
        public ReadOnlyMemory<byte>? AsBytes => Content is byte[] bytes ? bytes : default(ReadOnlyMemory<byte>?);

        /// <summary>An entity's id.</summary>
        public EntityId? AsEntity => Content as EntityId?;

        /// <summary>A list.</summary>
        public IReadOnlyList<Value>? AsList => Content as List<Value>;

        /// <summary>A map, a struct, or an enum's variant with its data. The entries are in no set order.</summary>
        public IReadOnlyDictionary<Value, Value>? AsMap => Content as Dictionary<Value, Value>;

        internal object? Content { get; }

        /// <summary>A struct's field, a map's value or a list's item; <see cref="Nil"/> if there is none.</summary>
        public Value this[Value key] => Child(key) ?? Nil;

        /// <summary>A bool.</summary>
        public static implicit operator Value(bool value) => new Value(value);

        /// <summary>An integer.</summary>
        public static implicit operator Value(int value) => new Value(new BigInteger(value));

        /// <summary>An integer.</summary>
        public static implicit operator Value(uint value) => new Value(new BigInteger(value));

        /// <summary>An integer.</summary>
        public static implicit operator Value(long value) => new Value(new BigInteger(value));

        /// <summary>An integer.</summary>
        public static implicit operator Value(ulong value) => new Value(new BigInteger(value));

        /// <summary>An integer. One beyond 128 bits cannot be sent.</summary>
        public static implicit operator Value(BigInteger value) => new Value(value);

        /// <summary>A float. One that is not finite cannot be sent.</summary>
        public static implicit operator Value(float value) => new Value(value);

        /// <summary>A float. One that is not finite cannot be sent.</summary>
        public static implicit operator Value(double value) => new Value(value);

        /// <summary>A string.</summary>
        public static implicit operator Value(string value) => new Value(value);

        /// <summary>A copy of the bytes.</summary>
        public static implicit operator Value(byte[] value) => new Value(value?.Clone());

        /// <summary>An entity's id.</summary>
        public static implicit operator Value(EntityId value) => new Value(value);

        /// <summary>A list.</summary>
        public static Value List(IEnumerable<Value> items) => new Value(new List<Value>(items));

        /// <summary>A map or a struct. Of two equal keys, the later counts.</summary>
        public static Value Map(params (Value Key, Value Value)[] entries)
        {
            var map = new Dictionary<Value, Value>(entries.Length);
            foreach (var (key, value) in entries) map[key] = value;
            return new Value(map);
        }

        /// <inheritdoc/>
        public bool Equals(Value? other) => other is not null && (Content, other.Content) switch
        {
            (byte[] own, byte[] its) => own.AsSpan().SequenceEqual(its),
            (List<Value> own, List<Value> its) => own.SequenceEqual(its),
            (Dictionary<Value, Value> own, Dictionary<Value, Value> its) =>
                own.Count == its.Count && own.All(entry => entry.Value.Equals(other.Child(entry.Key))),
            (float or double, _) => AsFloat.Equals(other.AsFloat),
            _ => Equals(Content, other.Content),
        };

        /// <inheritdoc/>
        public override bool Equals(object? obj) => Equals(obj as Value);

        /// <inheritdoc/>
        public override int GetHashCode()
        {
            var hash = 0;
            switch (Content)
            {
                case byte[] bytes:
                    foreach (var next in bytes) hash = HashCode.Combine(hash, next);
                    break;
                case List<Value> items:
                    foreach (var item in items) hash = HashCode.Combine(hash, item);
                    break;
                case Dictionary<Value, Value> map:
                    // A sum, because equal maps may list their entries in different orders.
                    foreach (var (key, value) in map) hash += HashCode.Combine(key, value);
                    break;
                case float single:
                    // A float equals the double of the same value, so both must have one hash.
                    return ((double)single).GetHashCode();
                case object other:
                    return other.GetHashCode();
            }
            return hash;
        }

        /// <summary>For logs. The form may change.</summary>
        public override string ToString() => Content switch
        {
            null => "nil",
            string text => $"\"{text}\"",
            byte[] bytes => $"<{BitConverter.ToString(bytes)}>",
            List<Value> items => $"[{string.Join(", ", items)}]",
            Dictionary<Value, Value> map => $"{{{string.Join(", ", map.Select(entry => $"{entry.Key}: {entry.Value}"))}}}",
            _ => Convert.ToString(Content, CultureInfo.InvariantCulture) ?? "",
        };

        internal Value? Child(Value key) => Content switch
        {
            Dictionary<Value, Value> map => map.TryGetValue(key, out var value) ? value : null,
            List<Value> items when key.IndexBelow(items.Count) is int index => items[index],
            _ => null,
        };

        /// <summary>This value as an index, if it is an integer from 0 to just below <paramref name="end"/>.</summary>
        internal int? IndexBelow(int end) => Content is BigInteger index && index >= 0 && index < end ? (int)index : null;

        /// <summary>A deep copy, which later edits to this value do not change. Keys are shared, since no edit changes one.</summary>
        internal Value Copy() => Content switch
        {
            List<Value> items => new Value(items.ConvertAll(item => item.Copy())),
            Dictionary<Value, Value> map => new Value(map.ToDictionary(entry => entry.Key, entry => entry.Value.Copy())),
            _ => this,
        };
    }
}
