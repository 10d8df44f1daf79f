#nullable enable

namespace Cellmesh.Wire
{
    using System;

    internal abstract class ServerMessage
    {
        /// <summary>Null for a message from a newer Cellmesh.</summary>
        public static ServerMessage? Read(ReadOnlyMemory<byte> bytes)
        {
            ServerMessage? body = null;
            var reader = new ProtoReader(bytes);
            while (reader.Next())
            {
                body = reader.FieldNumber switch
                {
                    ServerMessageFields.Welcome => new Welcome(reader.Message),
                    ServerMessageFields.Frame => new Frame(reader.Message),
                    ServerMessageFields.Pong => new Pong(reader.Message),
                    ServerMessageFields.Close => new Close(reader.Message),
                    ServerMessageFields.Control => new Control(reader.Message),
                    ServerMessageFields.Queued => new Queued(reader.Message),
                    ServerMessageFields.Notice => new Notice(reader.Message),
                    _ => body,
                };
            }
            return body;
        }
    }

    internal sealed class Welcome : ServerMessage
    {
        public readonly ulong Capabilities;
        public readonly string GuestToken = "";
        public readonly EntityId Entity;
        public readonly byte[] ResumeToken = Array.Empty<byte>();
        public readonly ulong ServerMicros;
        public readonly uint CallsPerSecond;

        public Welcome(ProtoReader reader)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case WelcomeFields.Capabilities: Capabilities = reader.UInt64; break;
                    case WelcomeFields.GuestToken: GuestToken = reader.String; break;
                    case WelcomeFields.Entity: entity = reader.Bytes; break;
                    case WelcomeFields.ResumeToken: ResumeToken = reader.Bytes.ToArray(); break;
                    case WelcomeFields.ServerMicros: ServerMicros = reader.UInt64; break;
                    case WelcomeFields.CallsPerSecond: CallsPerSecond = reader.UInt32; break;
                }
            }
            Entity = EntityId.Read(entity.Span);
        }
    }

    internal sealed class Pong : ServerMessage
    {
        public readonly ulong Nonce;
        public readonly ulong ServerMicros;

        public Pong(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case PongFields.Nonce: Nonce = reader.UInt64; break;
                    case PongFields.ServerMicros: ServerMicros = reader.UInt64; break;
                }
            }
        }
    }

    internal sealed class Close : ServerMessage
    {
        public readonly string Code = "";
        public readonly string Reason = "";

        public Close(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case CloseFields.Code: Code = reader.String; break;
                    case CloseFields.Reason: Reason = reader.String; break;
                }
            }
        }
    }

    internal sealed class Control : ServerMessage
    {
        public readonly uint Turn;
        public readonly EntityId Entity;
        public readonly ulong Stamp;

        public Control(ProtoReader reader)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case ControlFields.Turn: Turn = reader.UInt32; break;
                    case ControlFields.Entity: entity = reader.Bytes; break;
                    case ControlFields.Stamp: Stamp = reader.UInt64; break;
                }
            }
            Entity = EntityId.Read(entity.Span);
        }
    }

    internal sealed class Queued : ServerMessage
    {
        public readonly uint Position;

        public Queued(ProtoReader reader)
        {
            while (reader.Next())
            {
                if (reader.FieldNumber == QueuedFields.Position) Position = reader.UInt32;
            }
        }
    }

    internal sealed class Notice : ServerMessage
    {
        public readonly string Text = "";

        public Notice(ProtoReader reader)
        {
            while (reader.Next())
            {
                if (reader.FieldNumber == NoticeFields.Text) Text = reader.String;
            }
        }
    }
}
