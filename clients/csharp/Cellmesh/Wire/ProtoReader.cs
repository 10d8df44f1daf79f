#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Buffers.Binary;
    using System.Collections.Generic;
    using System.IO;

    /// <summary>Goes through the fields of one protobuf message. A field that is not asked for is thereby skipped.</summary>
    internal struct ProtoReader
    {
        private const int VarintType = 0, Fixed64Type = 1, BytesType = 2, Fixed32Type = 5;
        private Cursor cursor;
        private int type;
        private ulong varint;
        private ReadOnlyMemory<byte> bytes;

        public ProtoReader(ReadOnlyMemory<byte> message) : this() => cursor = new Cursor(message);

        public ulong Number { get; private set; }

        public readonly ulong UInt64 => type == VarintType ? varint : throw WrongType();
        public readonly uint UInt32 => (uint)UInt64;
        public readonly int SInt32 => Cursor.Unzigzag(UInt64);
        public readonly bool Bool => UInt64 != 0;
        public readonly ReadOnlyMemory<byte> Bytes => type == BytesType ? bytes : throw WrongType();
        public readonly string String => Cursor.Text(Bytes);
        public readonly EntityId Entity => EntityId.Read(Bytes.Span);
        public readonly ProtoReader Message => new ProtoReader(Bytes);

        public readonly float Float =>
            type == Fixed32Type
                ? BitConverter.Int32BitsToSingle(BinaryPrimitives.ReadInt32LittleEndian(bytes.Span)) : throw WrongType();

        public bool Next()
        {
            if (cursor.IsEmpty) return false;
            var key = cursor.Varint();
            (Number, type) = (key >> 3, (int)(key & 7));
            if (Number == 0) throw new InvalidDataException("a field has the number 0");
            switch (type)
            {
                case VarintType: varint = cursor.Varint(); break;
                case Fixed64Type: bytes = cursor.Take(8); break;
                case BytesType: bytes = cursor.Take(cursor.Varint()); break;
                case Fixed32Type: bytes = cursor.Take(4); break;
                default: throw WrongType();
            }
            return true;
        }

        /// <summary>Takes repeated numbers, packed or not.</summary>
        public readonly void AddTo(List<uint> numbers)
        {
            if (type == VarintType) numbers.Add(UInt32);
            else for (var packed = new Cursor(Bytes); !packed.IsEmpty;) numbers.Add((uint)packed.Varint());
        }

        private readonly InvalidDataException WrongType() => new InvalidDataException($"field {Number} has wire type {type}");
    }
}
