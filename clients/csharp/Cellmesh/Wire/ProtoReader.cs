#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Buffers.Binary;
    using System.Collections.Generic;
    using System.IO;

    /// <summary>
    /// Steps through the fields of one protobuf message. After each <see cref="Next"/>, read the field's value from the property
    /// for its type. To skip an unknown field, read nothing.
    /// </summary>
    internal struct ProtoReader
    {
        private Cursor cursor;
        private int type;
        private ulong varint;
        private ReadOnlyMemory<byte> bytes;

        public ProtoReader(ReadOnlyMemory<byte> message) : this() => cursor = new Cursor(message);

        public ulong FieldNumber { get; private set; }

        public readonly ulong UInt64 => type == WireType.Varint ? varint : throw WrongType();
        public readonly uint UInt32 => (uint)UInt64;
        public readonly int SInt32 => Cursor.Unzigzag(UInt64);
        public readonly bool Bool => UInt64 != 0;
        public readonly ReadOnlyMemory<byte> Bytes => type == WireType.Delimited ? bytes : throw WrongType();
        public readonly string String => Cursor.Text(Bytes);
        public readonly EntityId Entity => EntityId.Read(Bytes.Span);
        public readonly ProtoReader Message => new ProtoReader(Bytes);

        public readonly float Float => type == WireType.Fixed32
            ? BitConverter.Int32BitsToSingle(BinaryPrimitives.ReadInt32LittleEndian(bytes.Span))
            : throw WrongType();

        public bool Next()
        {
            if (cursor.IsEmpty) return false;

            var tag = cursor.Varint();
            FieldNumber = tag >> WireType.Bits;
            type = (int)(tag & WireType.Mask);
            if (FieldNumber == 0) throw new InvalidDataException("a field has the number 0");

            switch (type)
            {
                case WireType.Varint: varint = cursor.Varint(); break;
                case WireType.Fixed64: bytes = cursor.Take(8); break;
                case WireType.Delimited: bytes = cursor.Take(cursor.Varint()); break;
                case WireType.Fixed32: bytes = cursor.Take(4); break;
                default: throw WrongType();
            }
            return true;
        }

        /// <summary>Takes repeated numbers, packed or not.</summary>
        public readonly void AddTo(List<uint> numbers)
        {
            if (type == WireType.Varint)
            {
                numbers.Add(UInt32);
                return;
            }

            var packed = new Cursor(Bytes);
            while (!packed.IsEmpty) numbers.Add((uint)packed.Varint());
        }

        private readonly InvalidDataException WrongType() => new InvalidDataException($"field {FieldNumber} has wire type {type}");
    }
}
