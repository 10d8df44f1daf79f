#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Net.Security;
    using System.Security.Cryptography.X509Certificates;

    /// <summary>Where a client connects, and whom it believes to be there.</summary>
    internal sealed class Gate
    {
        private readonly byte[]? trusted;

        public Gate(string url, X509Certificate? trustedCertificate)
        {
            if (!Uri.TryCreate(url, UriKind.Absolute, out var parsed) || parsed.Scheme is not ("ws" or "wss" or "tcp" or "tls")
                || parsed.Port < 0)
            {
                throw new ArgumentException("A gate's URL is ws://HOST/ws, wss://HOST/ws, tcp://HOST:PORT or tls://HOST:PORT.",
                    nameof(url));
            }
            (Url, trusted) = (parsed, trustedCertificate?.GetRawCertData());
        }

        public Uri Url { get; }

        /// <summary>Null leaves the platform's own checks alone.</summary>
        public RemoteCertificateValidationCallback? CertificateCheck => trusted is null ? null : Trusts;

        public ITransport NewTransport() => Url.Scheme is "ws" or "wss" ? new WebSocketTransport(this) : new TcpTransport(this);

        private bool Trusts(object sender, X509Certificate? shown, X509Chain? chain, SslPolicyErrors errors) =>
            errors == SslPolicyErrors.None || (shown is not null && shown.GetRawCertData().AsSpan().SequenceEqual(trusted));
    }
}
