#nullable enable

namespace Cellmesh
{
    using System;
    using System.Buffers.Binary;
    using System.Globalization;
    using System.IO;

    /// <summary>The permanent id of one entity.</summary>
    public readonly struct EntityId : IEquatable<EntityId>
    {
        private readonly ulong high;
        private readonly ulong low;

        private EntityId(ulong high, ulong low)
        {
            this.high = high;
            this.low = low;
        }

        /// <summary>Reads the 32 hex digits that <see cref="ToString"/> writes.</summary>
        /// <exception cref="FormatException">The text is anything else.</exception>
        public static EntityId Parse(string text)
        {
            if (text.Length != 32) throw new FormatException("An entity id is 32 hex digits.");
            ulong Half(int at) => ulong.Parse(text.AsSpan(at, 16), NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture);
            return new EntityId(Half(0), Half(16));
        }

        /// <summary>Whether both name one entity.</summary>
        public static bool operator ==(EntityId left, EntityId right) => left.Equals(right);

        /// <summary>Whether they name two entities.</summary>
        public static bool operator !=(EntityId left, EntityId right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(EntityId other) => high == other.high && low == other.low;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is EntityId other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(high, low);

        /// <summary>32 hex digits.</summary>
        public override string ToString() => FormattableString.Invariant($"{high:x16}{low:x16}");

        internal static EntityId Read(ReadOnlySpan<byte> bytes)
        {
            if (bytes.Length != 16) throw new InvalidDataException("an entity id is not 16 bytes");
            return new EntityId(BinaryPrimitives.ReadUInt64BigEndian(bytes), BinaryPrimitives.ReadUInt64BigEndian(bytes[8..]));
        }

        internal byte[] ToBytes()
        {
            var bytes = new byte[16];
            BinaryPrimitives.WriteUInt64BigEndian(bytes, high);
            BinaryPrimitives.WriteUInt64BigEndian(bytes.AsSpan(8), low);
            return bytes;
        }
    }
}
